"""Load input files as a cohort. This package never imports `study`."""
