"""Groups (Colossal Trajectory Mining): co-locations, flows, swarms and convoys."""
