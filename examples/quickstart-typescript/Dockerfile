FROM busybox:latest
CMD ["httpd", "-f", "-h", "/site"]
