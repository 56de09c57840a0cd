"""Correspondence by deforming a template onto surfaces of any topology."""
