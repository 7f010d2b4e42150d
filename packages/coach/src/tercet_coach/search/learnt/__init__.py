"""What one step of search cannot see: when an attack will come, and how the hours after it go."""
