"""What changed between two models. Ids differ from one export to the next, so operators match by structure."""
