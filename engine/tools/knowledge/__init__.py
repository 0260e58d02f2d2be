"""Knowledge: documents that are split, indexed, searched on demand and cited."""
