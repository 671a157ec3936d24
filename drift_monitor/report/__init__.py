"""What a monitor shows people: its results and the HTML page."""
