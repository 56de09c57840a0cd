"""Registration and alignment of shapes. A rotation acts on row vectors: ``points @ rotation``."""
