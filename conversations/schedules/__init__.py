"""/job, /remind and /watch."""
