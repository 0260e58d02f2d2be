"""Skills: folders in the open SKILL.md format."""
