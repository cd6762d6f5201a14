"""Tests that import torch. test_foundation.py runs them in one subprocess, away from the boosters."""
