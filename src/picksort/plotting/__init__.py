"""What all pictures and pages share: the style, HTML and notebook display."""
