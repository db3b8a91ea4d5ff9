"""Works out which class each value or colour of a mask stands for."""
