"""The values that pass between the stages: points, panes, slides, patterns and events."""
