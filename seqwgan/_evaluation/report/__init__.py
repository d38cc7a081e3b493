"""An evaluation as text, and as a page with charts."""
