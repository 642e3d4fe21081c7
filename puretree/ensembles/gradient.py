from puretree.boosting.fitting import gradient_boost, gradient_rounds

__all__ = ["gradient_boost", "gradient_rounds"]
