"""What a worker, a set-up or a check can see and reach."""
