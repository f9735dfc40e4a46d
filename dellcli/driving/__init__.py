"""`dell agent drive`: playing a console that runs by itself, through its picture and its stick."""
