"""Plans a batch, and takes its columns through the stages."""
