"""Writers of the model files that the tests use."""
