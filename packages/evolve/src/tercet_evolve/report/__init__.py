"""The pages that runs leave."""
