"""What keeps programs and pickles written for other libraries and releases working."""
