"""Statistical tests on plain tables of scores. They know nothing of studies or stores."""
