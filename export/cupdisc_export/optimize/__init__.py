"""`cupdisc optimize`: smaller networks, to a budget. Start reading at `whole.optimize`."""
