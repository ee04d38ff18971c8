"""Held-out quality on real tables, beside scikit-learn and OLS: python -m benchmarks.quality"""
