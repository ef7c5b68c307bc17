FROM busybox:latest
COPY site /site
CMD ["httpd", "-f", "-h", "/site"]
