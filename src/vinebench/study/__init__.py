"""What a study is: its file, recipes and methods, and the planner that turns them into steps."""
