"""VGF files: `container` reads the tables, and `linker` joins them with the modules into one graph."""
