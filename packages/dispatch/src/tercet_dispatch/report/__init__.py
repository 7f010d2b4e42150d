"""What a run shows: the terminal summary, the files of its folder, and `report.html`."""
