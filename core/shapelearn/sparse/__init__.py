"""Learn corresponding landmarks from unsegmented images, volumes and point sets (Langs et al. 2007)."""
