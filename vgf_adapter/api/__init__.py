"""The public functions that span several layers. Import them from `vgf_adapter`."""
