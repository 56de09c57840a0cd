"""The main window, its menus and the list of steps."""
