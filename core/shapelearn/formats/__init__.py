"""Reading and writing files. `registry.FORMATS` lists the input formats.

Every reader must be in this package: `compute.input_log` identifies input files by the module that opens them.
"""
