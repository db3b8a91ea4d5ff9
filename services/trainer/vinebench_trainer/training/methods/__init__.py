"""What each training method minimises: a module each, named as the `objective` in `vinebench.study.methods`."""
