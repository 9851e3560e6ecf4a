"""What the built-in problems and the scikit-learn frontend share: data checks and solvers."""
