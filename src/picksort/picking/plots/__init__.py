"""Pictures of picks, their scores and a picker's stages."""
