"""What runs the steps: their order, their processes and the state to resume from."""
