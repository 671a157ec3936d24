"""What any program needs: safe files and archives, threads, and text without secrets."""
