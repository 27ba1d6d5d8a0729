# Stops the test server in folder $1 and deletes the folder, once no test
# process has used it for $2 seconds.
cd "$1" || exit

in_use() {
	for client in clients/*; do
		kill -0 "${client#clients/}" 2>/dev/null && return 0
		[ -e "$client" ] && rm "$client" && idle=0
	done
	return 1
}

idle=0
while [ "$idle" -lt "$2" ]; do
	sleep 1
	idle=$((idle + 1))
	in_use && idle=0
done

# A client registers before it looks for this file, so either it finds the file
# gone and starts another server, or it is waited for here.
rm -f accepting
while in_use; do sleep 1; done

if read -r pid <data/postmaster.pid && kill -QUIT "$pid"; then
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		[ -e data/postmaster.pid ] && sleep 1
	done
fi
rm -rf "$1"
