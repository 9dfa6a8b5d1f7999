"""Tests on a real GPU. `make gpu-programs` builds what they run."""
