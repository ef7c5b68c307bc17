"""`make bench`: the plugin beside `ssh://` and `ssh -L`, in one run against the same sshd."""
