// Wait for SSH on a host that is still booting, run commands and copy files and images there, and reach its Docker daemon or any port through a tunnel that also works during refresh and destroy.
package ssh
