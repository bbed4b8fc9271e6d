"""Programs that run in the peers' own virtual environment."""
