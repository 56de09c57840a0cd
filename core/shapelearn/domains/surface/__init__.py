"""The sphere, disc, cylinder and torus domains of surfaces."""
