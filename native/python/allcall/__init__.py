"""The Python parts of allcall. Nothing is imported here, so that each part needs only its own extra."""
