"""What a user can ask for. Each takes a resolved request, and gives a result or raises an Error."""
