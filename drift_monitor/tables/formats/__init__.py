"""Where rows come from: frames, Arrow streams, columnar files and folders."""
