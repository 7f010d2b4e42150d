"""Score an engine on requests whose optima are known: not whether its code runs, but whether it is right."""
