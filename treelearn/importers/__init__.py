"""Conversion of trees that scikit-learn, LightGBM and XGBoost fitted."""
