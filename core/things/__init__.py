"""Plain data: graphs, models, fits and scores."""
