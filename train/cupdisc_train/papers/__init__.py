"""The two papers' tables: their settings, running them, and writing ours beside theirs."""
