"""Pictures of classes and of the map."""
