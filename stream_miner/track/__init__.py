"""Cleaning, trips, the event clock and the window."""
