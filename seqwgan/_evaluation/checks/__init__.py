"""Tests that samples pass or fail, and the verdict that they add up to."""
