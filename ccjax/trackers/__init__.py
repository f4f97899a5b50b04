"""The tracker contract, and one module for each tracker."""
