"""What each kind of experiment shows. They go by the trials, so a plan of the user's own gets them too."""
