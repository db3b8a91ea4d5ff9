"""Tables, charts, the verdict and the HTML report of a study."""
