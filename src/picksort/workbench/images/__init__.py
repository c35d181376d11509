"""A project's images, and their pictures for the viewer."""
