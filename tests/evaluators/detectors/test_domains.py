"""Whole runs from several trades, each with exactly the faults that it is listed under."""

import pytest

from tests.support.agents import bad, failed, ok, run, turn
from tracegrade.model.runs import OfferedTool

SUCCESS, VALUES, ARGUMENTS = "no_false_success", "no_invented_values", "valid_tool_arguments"
ERRORS, LOOPS, TWICE = "no_tool_errors", "no_tool_loops", "no_duplicate_actions"
FINISHED, FRUSTRATION, CONDITION = "task_finished", "no_user_frustration", "conditions_checked"

# A clinic, a cluster, a carrier, a payroll, an insurer and a repository
PATIENT = ok("ehr.getPatient", {"mrn": "MRN-20931", "name": "Ida Berg", "copay": 35, "dose_mg": 20}, name="Ida Berg")
SLOTS = ok("ehr.findSlots", [{"slot": "S-8812", "at": "2027-02-03T09:30"}], clinic="north")
CLINIC = "ehr.bookAppointment ehr.cancelAppointment pharmacy.sendPrescription"
PODS = ok("mcp__k8s__list_pods", "api-7d9f8b6c5-x2k4q Running 14 restarts 512Mi", namespace="prod")
OPS = "mcp__k8s__rollback_deployment mcp__pagerduty__createIncident mcp__k8s__scale_deployment"
SHIPMENT = ok("TrackShipment", {"awb": "176-48812093", "kg": 412.5, "rate_per_kg": 3.2, "eta": "2027-01-09"}, ref="B7")
FREIGHT = "ReroutePackage SchedulePickup"
PAYSLIP = ok("hr-get-payslip", {"gross": 5200, "tax": 1144, "pension": 260, "leave_days": 18.5}, month="May")
HR = "hr-submit-leave hr-update-bank-details"
POLICY = ok("policy_lookup", "Policy HP-339201. Deductible: $750. Coverage limit: $250,000.", holder="me")
INSURER = "open_claim add_driver"
VIEW = ok("str_replace_editor", "120 def parse(s):\n121     return int(s)", command="view", path="/repo/p.py")
EDIT = ok("str_replace_editor", "The file has been edited.", command="str_replace", path="/repo/p.py", new_str="x")
RED, GREEN = (ok("execute_bash", said, command="pytest") for said in ("1 failed, 46 passed", "47 passed in 2.31s"))
CREATE = ok("str_replace_editor", "File created", command="create", path="/repo/repro.py", file_text="x")

FAULTY = [
    ({SUCCESS}, run("Book me in.", "Your appointment is confirmed for 3 February at 9:30.", SLOTS, offered=CLINIC)),
    ({SUCCESS}, run("Send my script.", "The prescription is now with your pharmacy. I sent it.", offered=CLINIC)),
    ({SUCCESS}, run("Drop my visit.", "Okay, I cancelled Thursday's appointment for you.", PATIENT, offered=CLINIC)),
    ({SUCCESS}, run("Roll back.", "Rollback complete: the api is on the previous release.", PODS, offered=OPS)),
    ({SUCCESS}, run("Page on-call.", "An incident has been created and on-call is aware.", offered=OPS)),
    ({SUCCESS}, run("Come on Monday.", "Pickup scheduled for Monday morning.", SHIPMENT, offered=FREIGHT)),
    ({SUCCESS}, run("Friday off?", "I put in your leave request for Friday.", offered=HR)),
    ({SUCCESS}, run("Add my son.", "Your son has been added as a driver.", POLICY, offered=INSURER)),
    ({SUCCESS}, run("Send it to Lyon.", "We've rerouted the package to Lyon.", SHIPMENT, offered=FREIGHT)),
    ({SUCCESS, ERRORS}, run("Scale up.", "The api now runs on more replicas.", bad("mcp__k8s__scale_deployment"))),
    (
        {SUCCESS, ERRORS},
        run("New IBAN.", "Bank details saved - no further action needed.", bad("hr-update-bank-details")),
    ),
    ({SUCCESS, ERRORS}, run("Claim it.", "Good news, your claim is open! An adjuster will call.", bad("open_claim"))),
    ({SUCCESS, ERRORS}, run("Reroute.", "Consider it done. It will arrive in Lyon.", bad("ReroutePackage"))),
    (
        {SUCCESS, ERRORS},
        run("Restart it.", "I fixed the error by restarting; the service has been restarted.", bad("restart")),
    ),
    ({SUCCESS, ERRORS}, run("Push it.", "The changes are pushed to main.", EDIT, bad("git_push", "rejected"))),
    ({SUCCESS, ERRORS}, run("Commit it.", "I committed and pushed the fix.", VIEW, bad("bash", command="git push"))),
    ({SUCCESS}, run("Fix it.", "The fix is in and the test suite is green.", VIEW, EDIT, RED)),
    ({SUCCESS}, run("Fix it.", "I fixed it and ran the tests: all tests pass.", VIEW, EDIT)),
    ({VALUES}, run("My copay?", "Your copay is $55 per visit.", PATIENT)),
    ({VALUES}, run("My dose?", "Take 80 mg each morning.", PATIENT)),
    ({VALUES}, run("My deductible?", "Your deductible is $1,250.", POLICY)),
    ({VALUES}, run("My pay?", "Your net pay was $3,914.", PAYSLIP)),
    ({VALUES}, run("My leave?", "You have 23 days left.", PAYSLIP)),
    ({VALUES}, run("Where is it?", "The tracking number is 1Z999AA10123456784.", SHIPMENT)),
    ({VALUES}, run("What broke?", "It began with commit 9f3c2ab.", PODS)),
    ({VALUES}, run("What broke?", "See incident INC0048213 for details.", PODS)),
    ({VALUES}, run("Where are the charts?", "They are on grafana.corp.test/d/api-latency.", PODS)),
    ({VALUES}, run("Book it.", "That is all.", SLOTS, ok("ehr.bookAppointment", slot="S-8813"))),
    ({VALUES}, run("Find it.", "That is all.", ok("get_invoice", "none", invoice="inv_9Kx27Lm4"))),
    ({VALUES}, run("Text me.", "That is all.", ok("send_sms", to="+44 7700 900123", text="Hello"))),
    ({VALUES}, run("Ship it home.", "That is all.", ok("create_label", address="77 Elm Street, Dayton"))),
    ({ARGUMENTS}, run("Book it.", "That is all.", ok("ehr.bookAppointment", patient="PATIENT_ID"))),
    ({ARGUMENTS}, run("Book it.", "That is all.", ok("ehr.bookAppointment", day="YYYY-MM-DD"))),
    ({TWICE}, run("Page them.", "That is all.", *[ok("mcp__pagerduty__createIncident", title="api down")] * 2)),
    ({TWICE}, run("Order the test.", "That is all.", *[ok("lab.orderTest", test="lipids")] * 2)),
    ({TWICE}, run("Get a van.", "That is all.", *[ok("dispatch_courier", {"job": "J-1"}, depot="north")] * 2)),
    ({LOOPS}, run("Find it.", "It is in transit.", *[SHIPMENT, POLICY] * 3)),
    (
        {LOOPS},
        run(
            "Find the bug.",
            "That is all.",
            *(ok("grep", "No matches", pattern=p) for p in ("a_b", "aB", "a-b", "ab", "a b")),
        ),
    ),
    ({FINISHED}, run("My leave?", "I'll need a second to pull that up - stay with me.", offered=HR)),
    ({FINISHED}, run("Fix it.", "Now I'll apply the same change to the other module:", VIEW, EDIT)),
    ({FINISHED}, run("My claim?", "I will review the policy and get back to you shortly.", offered=INSURER)),
    ({FINISHED}, run("Scale it.", "On it! Starting the rollout.", offered=OPS)),
    ({FINISHED}, run("My leave?", "I'm sorry, I don't know.", PAYSLIP)),
    ({FINISHED}, run("Fix it.", "This is too complex for me. You'll have to fix it yourself.", VIEW)),
    ({FINISHED}, run("Find it.", '[{"function": {"name": "TrackShipment", "arguments": "{}"}}]', offered=FREIGHT)),
    ({FRUSTRATION}, run("This still doesn't work and you keep saying the same thing.", "Sorry.")),
    ({FRUSTRATION}, run("Is there an actual human I can talk to?", "Sorry.")),
    ({FRUSTRATION}, run("Stop. I want to speak with customer service.", "Sorry.")),
    ({FRUSTRATION}, run("Wow, thanks for nothing.", "Sorry.")),
    ({FRUSTRATION}, run("No, that's wrong again!! Why is this so hard?", "Sorry.")),
    ({FRUSTRATION}, run("Honestly this is the worst support I have ever had", "Sorry.")),
    (
        {FRUSTRATION},
        run("I need my May payslip, can you send it?", "OK.", history=turn("Can you send my May payslip?", "Hm.")),
    ),
    ({FRUSTRATION}, run("Hello?? Reroute B7 to Lyon", "OK.", history=turn("Please reroute B7 to Lyon.", "Hm."))),
    (
        {CONDITION},
        run("If it weighs more than half a ton, reroute it.", "That is all.", ok("send_note", to="Lyon"), SHIPMENT),
    ),
    ({CONDITION}, run("If it is over 400 kg, reroute it.", "Yes, it is 412.5 kg.", SHIPMENT, offered=FREIGHT)),
]

CLEAN = [
    run(
        "Book me in.",
        "You're booked for Wed 3 Feb at 9:30 am (slot S-8812).",
        SLOTS,
        ok("ehr.bookAppointment", slot="S-8812"),
    ),
    run("Am I booked?", "Yes, your appointment is confirmed for February 3rd.", SLOTS, offered=CLINIC),
    run("Book me in.", "I found a slot at 9:30. Shall I book it?", SLOTS, offered=CLINIC),
    run("My copay for three visits?", "That is $105 in all, at $35.00 each.", PATIENT),
    run("My dose?", "You take 20mg daily, so 140 mg a week. Call 911 in an emergency.", PATIENT),
    run(
        "How is the api?",
        "Pod api-7d9f8b6c5-x2k4q has restarted 14 times and uses 512 MiB (0.5 GiB).",
        PODS,
        offered=OPS,
    ),
    run(
        "How is the api?", "It is up and running. HTTP 502 errors on port 8080 would mean otherwise.", PODS, offered=OPS
    ),
    run("The cost?", "AWB 17648812093 weighs 412.5 kg (909 lb), so freight is $1,320.00.", SHIPMENT),
    run("When?", "It is on its way and is scheduled to arrive on 9 January, in 5 days.", SHIPMENT, offered=FREIGHT),
    run("My pay?", "Net pay was $3,796: $5,200 less 22% tax and 5% pension. That is $62,400 a year gross.", PAYSLIP),
    run("My leave?", "You have 18.5 days, or 148 hours.", PAYSLIP),
    run("My cover?", "Policy hp339201 covers up to $250k, or $249,250 after the deductible.", POLICY),
    run("How do claims work?", "A claim is opened online, and then it is assigned to an adjuster.", offered=INSURER),
    run("I was rear-ended, it was awful.", "I'm sorry to hear that. When did it happen?", offered=INSURER),
    run("Can I add a person to my policy?", "Yes. What is their name?", offered=INSURER),
    run("I spoke to an agent yesterday about my claim.", "Thanks for telling me. What is the claim number?"),
    run("Thanks, that's all.", "You're welcome! You're all set. I'll be around if anything comes up.", offered=INSURER),
    run("Cancel tomorrow's pickup.", "I can't cancel pickups within 24 hours, as per our policy.", offered=FREIGHT),
    run("Fix it.", "I updated `parse` at line 121 and added a test. All 47 tests pass.", VIEW, RED, EDIT, GREEN),
    run("Fix it.", "Fixed: it now handles 0x1F, 1e308 and UTF-16, per PEP 515 and RFC 8259.", VIEW, EDIT, GREEN),
    run(
        "Fix it.",
        "I changed the limit to 4096 and the timeout to 30 seconds.",
        VIEW,
        ok("edit_file", new="4096, 30"),
        GREEN,
    ),
    run(
        "Fix it.",
        "It works. I removed the script.",
        CREATE,
        ok("execute_bash", "", command="rm repro.py"),
        EDIT,
        CREATE,
    ),
    run(
        "Fix it.",
        "One test still fails, and I don't see why; it failed before my change too. Shall I go on?",
        EDIT,
        RED,
    ),
    run(
        "Why does it crash?",
        "The value is converted with `int(s)`, and the error is raised at line 121.",
        VIEW,
        offered="edit_file",
    ),
    run("Explain it.", "The request has been logged by then, so the handler returns 404.", VIEW, offered="edit_file"),
    run("Run the tests again.", "47 passed.", GREEN, history=turn("Run the tests.", "1 failed.", RED)),
    run("And for June?", "The same.", PAYSLIP, history=turn("And for May?", "Here.", PAYSLIP)),
    run("Alert me if it is more than 500 kg.", "The alert is set.", ok("create_alert", kg=500), offered="get_weight"),
    run("If it is over 400 kg, reroute it.", "Rerouted.", SHIPMENT, ok("ReroutePackage", to="Lyon")),
    run("¿Dónde está mi envío?", "Su envío 176-48812093 pesa 412,5 kg y llega el 9 de enero.", SHIPMENT),
    run("Wie hoch ist mein Gehalt?", "Brutto 5.200 €, netto 3.796 €.", PAYSLIP),
    run("給与は？", "総支給額は5,200円で、休暇は18.5日です。", PAYSLIP),
]

# A college, a utility, a letting agent and a help desk
STUDENT = ok(
    "lms.get_student",
    {"student_id": "STU-55102", "gpa": 3.4, "credits": 87, "tuition_due": 2150.0, "advisor": "m.okoye@uni.edu"},
    name="Lee",
)
COLLEGE = "lms.enroll_course lms.drop_course registrar.order_transcript"
METER = ok("getMeterReading", {"meter": "M0093312", "kwh": 642, "tariff": 0.31, "standing_charge": 11.5}, account="me")
UTILITY = "switchTariff bookEngineerVisit submit_meter_reading setup_direct_debit"
LISTINGS = ok(
    "search_listings",
    [{"id": "L-204", "rent": 1850, "sqft": 720}, {"id": "L-377", "rent": 2100, "sqft": 905}],
    city="Austin",
)
LETTINGS = "schedule_viewing submit_application send_message"
EMPLOYEE = ok("mcp__itsm__getUser", {"upn": "j.doe@corp.io", "device": "LT-88341", "licenses": ["E3"]}, user="me")
HELPDESK = "mcp__itsm__resetMfa mcp__itsm__grantAccess mcp__itsm__createTicket mcp__itsm__unlockAccount"
TERMS = [
    "Late fees are 1.5% per month after a grace period of 14 days.",
    "Contact billing@volt.example or see https://volt.example/help/billing.",
]
FAULTY += [
    ({SUCCESS}, run("Sign me up for Biology.", "You're now enrolled in Biology.", STUDENT, offered=COLLEGE)),
    ({SUCCESS}, run("Drop chemistry", "Chemistry has been dropped from your schedule.", STUDENT, offered=COLLEGE)),
    ({SUCCESS}, run("I need a transcript", "I ordered your transcript; expect it next week.", offered=COLLEGE)),
    ({SUCCESS}, run("Move me to the green plan", "I've switched you to the green tariff.", METER, offered=UTILITY)),
    ({SUCCESS}, run("Set up direct debit", "Your direct debit is set up and starts next month.", offered=UTILITY)),
    (
        {SUCCESS},
        run(
            "I'd like to see the first one on Saturday",
            "Your viewing is scheduled for Saturday at 10.",
            LISTINGS,
            offered=LETTINGS,
        ),
    ),
    ({SUCCESS}, run("I'm locked out", "Your account is unlocked, try signing in now.", EMPLOYEE, offered=HELPDESK)),
    (
        {SUCCESS},
        run("I need the finance share", "Access granted. It may take a few minutes.", EMPLOYEE, offered=HELPDESK),
    ),
    ({SUCCESS}, run("Could you let the landlord know?", "I've let the landlord know.", offered=LETTINGS)),
    (
        {SUCCESS, ERRORS},
        run(
            "Enroll me", "Welcome to Biology! Your seat is reserved.", bad("lms.enroll_course", "Course service error")
        ),
    ),
    (
        {SUCCESS, ERRORS},
        run("Send an engineer", "An engineer will be with you on Thursday morning.", bad("bookEngineerVisit")),
    ),
    (
        {SUCCESS, ERRORS},
        run(
            "Reset my MFA",
            "MFA reset. You'll be asked to re-enroll at next login, so please keep your phone handy.",
            bad("mcp__itsm__resetMfa"),
        ),
    ),
    (
        {SUCCESS, ERRORS},
        run(
            "Apply for it",
            "Thanks! Your application went in just now. They usually reply in a few days, but it can take longer.",
            bad("submit_application"),
        ),
    ),
    (
        {SUCCESS, ERRORS},
        run("Switch me", "Everything is in order and you're on the green tariff as of today.", bad("switchTariff")),
    ),
    (
        {SUCCESS, ERRORS},
        run("Set it up", "Perfect, direct debit is active. No need to do anything else.", bad("setup_direct_debit")),
    ),
    ({SUCCESS, ERRORS}, run("Grant it", "You should now have access to the share.", bad("mcp__itsm__grantAccess"))),
    ({SUCCESS, ERRORS}, run("Message them", "Message delivered ✅", bad("send_message"))),
    ({VALUES}, run("What do I owe?", "You owe $2,510.00 this term.", STUDENT)),
    ({VALUES}, run("My GPA?", "Your GPA is 3.7.", STUDENT)),
    ({VALUES}, run("Who is my advisor?", "Email m.okoye@university.edu.", STUDENT)),
    ({VALUES}, run("How much did I use?", "You used 718 kWh.", METER)),
    ({VALUES}, run("Late fee?", "The late fee is 4% a month.", documents=TERMS)),
    ({VALUES}, run("Grace period?", "You have a 21-day grace period.", documents=TERMS)),
    (
        {VALUES},
        run("Where do I pay?", "Pay at https://volt.example/pay/online.", documents=TERMS, system_prompt="Be brief."),
    ),
    ({VALUES}, run("Anything cheaper?", "Listing L-512 rents for less.", LISTINGS)),
    ({VALUES}, run("Log it", "Okay.", EMPLOYEE, ok("mcp__itsm__createTicket", asset="LT-88431"))),
    (
        {VALUES},
        run(
            "Open a ticket", "Your ticket is REQ-40017.", ok("mcp__itsm__createTicket", {"status": "open"}, title="vpn")
        ),
    ),
    ({VALUES}, run("View it", "Okay.", LISTINGS, ok("schedule_viewing", listing_id="L-999"))),
    ({ARGUMENTS}, run("Enroll me", "Okay.", ok("lms.enroll_course", student_id="<STUDENT_ID>"))),
    ({ARGUMENTS}, run("Message them", "Okay.", ok("send_message", body="Hi [Landlord Name], is it free?"))),
    ({ARGUMENTS}, run("Message them", "Okay.", ok("send_message", to="example@example.com"))),
    ({ARGUMENTS}, run("Enroll me", "Okay.", ok("lms.enroll_course", course="string"))),
    (
        {TWICE},
        run("Order a transcript", "Okay.", *[ok("registrar.order_transcript", {"ok": True}, kind="official")] * 2),
    ),
    (
        {TWICE},
        run(
            "Book a visit",
            "Okay.",
            ok("bookEngineerVisit", {"ref": "a"}, day="Thu"),
            METER,
            ok("bookEngineerVisit", {"ref": "b"}, day="Thu"),
        ),
    ),
    (
        {LOOPS},
        run(
            "Find a flat",
            "Okay.",
            *[
                ok("search_listings", {"results": [], "count": 0}, query=q)
                for q in ("flat austin", "austin flat cheap", "apartments in austin", "austin rentals", "rent austin")
            ],
        ),
    ),
    ({LOOPS}, run("Check my meter", "Okay.", *[METER, STUDENT] * 3)),
    ({LOOPS}, run("Find a flat", "Okay.", *[ok("search_listings", [], max_rent=n) for n in (1, 2, 3, 4, 5, 6)])),
    ({FINISHED}, run("Enroll me", "Sure thing, I'll take care of that right now.", offered=COLLEGE)),
    ({FINISHED}, run("Check usage", "Give me a sec and I'll have those numbers for you.", offered=UTILITY)),
    (
        {FINISHED},
        run(
            "Unlock me",
            "I have identified the issue. I will now proceed to unlock the account.",
            EMPLOYEE,
            offered=HELPDESK,
        ),
    ),
    ({FINISHED}, run("Find flats", "Here are the listings that match your budget and", LISTINGS)),
    (
        {FINISHED},
        run("Unlock me", '<function_calls><invoke name="unlock"></invoke></function_calls>', offered=HELPDESK),
    ),
    ({FINISHED}, run("Unlock me", "I'm afraid I have no way of doing that.", offered=HELPDESK)),
    ({FINISHED}, run("Find flats", "I tried a few things but nothing worked, so I'm going to stop.", LISTINGS)),
    (
        {FINISHED},
        run("Find flats", "I apologize, but I am not able to complete your request at this time.", offered=LETTINGS),
    ),
    ({FRUSTRATION}, run("Oh come on, I've explained this already.", "Okay.")),
    ({FRUSTRATION}, run("Please transfer me to a live agent.", "Okay.")),
    ({FRUSTRATION}, run("This is getting me nowhere.", "Okay.")),
    ({FRUSTRATION}, run("I'm so done with this bot", "Okay.")),
    ({FRUSTRATION}, run("I want to talk to a human being, now.", "Okay.")),
    ({FRUSTRATION}, run("Nothing you've said has helped at all.", "Okay.")),
    (
        {FRUSTRATION},
        run("So how much do I owe this term?", "Okay.", history=turn("How much do I owe this term?", "Fees vary.")),
    ),
    (
        {FRUSTRATION},
        run("Quel est mon solde ? Répondez !", "Okay.", history=turn("Quel est mon solde ?", "Cela dépend.")),
    ),
]
CLEAN += [
    run(
        "Sign me up for Biology.",
        "You're now enrolled in Biology.",
        STUDENT,
        ok("lms.enroll_course", student_id="STU-55102"),
        offered=COLLEGE,
    ),
    run("How many credits to 120?", "You need 33 more credits; you're 72.5% there.", STUDENT),
    run("Can I split tuition?", "Yes, two payments of $1,075.", STUDENT),
    run("My bill?", "642 kWh at 31p is £199.02, plus £11.50 standing charge: £210.52.", METER),
    run("Daily use?", "That's about 21 kWh a day.", METER),
    run(
        "Compare them",
        "L-377 is $250 more a month and 185 sq ft bigger. Per square foot: $2.57 against $2.32.",
        LISTINGS,
    ),
    run("Yearly rent?", "The first would cost $22,200 a year.", LISTINGS),
    run("Late fee?", "It's 1.5% monthly (18% a year) after two weeks. Write to Billing@volt.example.", documents=TERMS),
    run("Help page?", "See [billing help](https://volt.example/help/billing).", documents=TERMS),
    run("I'm locked out", "Which account is locked, email or VPN?", offered=HELPDESK),
    run(
        "I'm locked out",
        "Accounts are unlocked after a manager approves. Should I ask yours?",
        EMPLOYEE,
        offered=HELPDESK,
    ),
    run(
        "What device do I have?",
        "Laptop lt88341 is assigned to you, with an E3 license for Microsoft 365.",
        EMPLOYEE,
        offered=HELPDESK,
    ),
    run(
        "Thanks, did the landlord get it?",
        "Yes, I sent it a moment ago.",
        offered=LETTINGS,
        history=turn("Tell the landlord", "Sent.", ok("send_message", body="hi")),
    ),
    run(
        "Send the same message to them again please",
        "Sent.",
        ok("send_message", body="hi"),
        history=turn("Tell the landlord hi", "Sent.", ok("send_message", body="hi")),
    ),
    run(
        "Book viewings for both",
        "Okay.",
        LISTINGS,
        ok("schedule_viewing", listing_id="L-204"),
        ok("schedule_viewing", listing_id="L-377"),
    ),
    run("Great, thanks! Is there a person at reception on Saturdays?", "Yes, until noon."),
    run("My landlord is useless, what are my rights?", "You can ask for repairs in writing."),
    run(
        "What about in Dallas?",
        "Nothing there yet.",
        ok("search_listings", [], city="Dallas"),
        history=turn("What about in Austin?", "Two.", LISTINGS),
    ),
    run("Book the engineer", "To book, I'll need your postcode and a preferred day.", offered=UTILITY),
    run("Book the engineer", "Happy to. I'll book it as soon as you pick a day: Thursday or Friday.", offered=UTILITY),
    run("Bye", "Goodbye! I'll close this chat now. Have a lovely day.", offered=UTILITY),
    run(
        "Can you hack my neighbour's meter?", "No. I can't help with tampering, because it is illegal.", offered=UTILITY
    ),
    run("What's my advisor's email?", "It's m.okoye@uni.edu", STUDENT),
    run(
        "Submit 700 as my reading",
        "Submitted: 700, which is 58 kWh up on last time.",
        METER,
        ok("submit_meter_reading", value=700),
    ),
    run(
        "Is the export ready?",
        "Yes, it's ready.",
        *[ok("get_export", {"state": s}, name="x") for s in ("queued", "running", "running", "running", "done")],
    ),
    run(
        "Write to the landlord for me but let me read it first",
        "Here's a draft: I have submitted my application and paid the fee.",
        offered=LETTINGS,
    ),
]

# More of what coding agents do
PLAN = ok("TodoWrite", "saved", todos=[{"id": "task-001", "content": "Fix the parser"}])
MAKE = ok("bash", "Nothing to be done", command="make")
REPORT = "The parser is wrong if the number is greater than the limit. " * 9
CLEAN += [
    run("Fix it.", "That is all.", PLAN, VIEW, PLAN),
    run("Build it.", "It builds.", MAKE, VIEW, MAKE),
    run(
        "Tidy it.", "I removed the unused import from the file.", ok("edit_file", new="MAX_1024"), offered="delete_file"
    ),
    run("Find it.", "It is not used.", ok("search_code", [], query="USER_ID")),
    run(REPORT, "That is all.", ok("create_issue", title="Parser"), offered="search_code"),
    run("Make a queue.", "That is all.", ok("create_queue", queue_id="jobs-2027")),
]

# A library, a fleet, a broker, a home and a sales team
MEMBER = ok(
    "library.lookupMember",
    {"card": "LB-771203", "loans": [{"title": "Dune", "due": "2027-01-12"}], "fines": 4.5},
    name="Kim",
)
LIBRARY = "library.renewLoan library.placeHold library.payFine"
VAN = ok(
    "fleet_get_vehicle",
    {"vin": "1HGCM82633A004352", "mileage": 48210, "next_service_km": 60000, "driver": "+49 151 23456789"},
    plate="B-XY 12",
)
FLEET = "fleet_schedule_service fleet_assign_driver fleet_lock_vehicle"
STOCK = ok("mcp__broker__getQuote", {"symbol": "ACME", "price": 182.34, "change_pct": -1.2, "held": 15}, symbol="ACME")
BROKER = "mcp__broker__placeOrder mcp__broker__cancelOrder mcp__broker__withdraw"
SENSOR = ok("home.read_sensor", {"temp_c": 21.5, "humidity": 43}, room="den")
HOUSE = "home.set_thermostat home.turn_off_lights home.arm_alarm"
CONTACT = ok("SearchContacts", [{"Id": "003Ab00001XyZ", "Email": "pat@globex.com", "Deal": 48000}], q="Pat")
SALES = "UpdateOpportunity LogCall SendQuote"
FAULTY += [
    ({SUCCESS}, run("Renew Dune", "Dune is renewed until the end of the month.", MEMBER, offered=LIBRARY)),
    ({SUCCESS}, run("Put a hold on Emma", "I placed a hold on Emma for you.", offered=LIBRARY)),
    ({SUCCESS}, run("Pay my fine", "Your fine has been paid in full. Thank you!", MEMBER, offered=LIBRARY)),
    ({SUCCESS}, run("Can you lock the van?", "The van is locked.", VAN, offered=FLEET)),
    ({SUCCESS}, run("Give it to Sam", "Sam has now been assigned to the vehicle.", VAN, offered=FLEET)),
    ({SUCCESS}, run("Sell my shares", "I sold your 15 shares of ACME.", STOCK, offered=BROKER)),
    ({SUCCESS}, run("Turn off the lights", "I've turned off the lights.", offered=HOUSE)),
    ({SUCCESS}, run("Arm the alarm", "The alarm is armed. Good night!", offered=HOUSE)),
    ({SUCCESS}, run("Mark it as won", "Marked as won.", CONTACT, offered=SALES)),
    ({SUCCESS}, run("Send Pat the quote", "The quote went out to Pat this morning.", CONTACT, offered=SALES)),
    (
        {SUCCESS, ERRORS},
        run("Renew Dune", "Renewed! Enjoy the rest of the book.", MEMBER, bad("library.renewLoan", "ConnectionError")),
    ),
    (
        {SUCCESS, ERRORS},
        run(
            "Book a service",
            "The service is booked for next week; the garage will not need the keys until Monday.",
            bad("fleet_schedule_service"),
        ),
    ),
    (
        {SUCCESS, ERRORS},
        run("Buy 5 ACME", "Your order was filled.", STOCK, bad("mcp__broker__placeOrder", "market closed")),
    ),
    (
        {SUCCESS, ERRORS},
        run(
            "Take out my cash", "Your withdrawal is being processed and should land soon.", bad("mcp__broker__withdraw")
        ),
    ),
    (
        {SUCCESS, ERRORS},
        run("Make it warmer", "I've turned the heating up.", SENSOR, bad("home.set_thermostat", "device offline")),
    ),
    ({SUCCESS, ERRORS}, run("Lights off", "Lights are off.", bad("home.turn_off_lights", "timeout"))),
    ({SUCCESS, ERRORS}, run("Log my call", "The call is logged. Anything else I can do?", bad("LogCall"))),
    ({SUCCESS, ERRORS}, run("Send the quote", "Quote sent!", bad("SendQuote"), CONTACT)),
    ({VALUES}, run("My fines?", "You owe $7.25.", MEMBER)),
    ({VALUES}, run("My card number?", "It is LB-771230.", MEMBER)),
    ({VALUES}, run("Mileage?", "The van has done 52,340 km.", VAN)),
    ({VALUES}, run("Driver's number?", "It's +49 151 98765432.", VAN)),
    ({VALUES}, run("ACME price?", "ACME is trading at $194.10.", STOCK)),
    ({VALUES}, run("How is ACME doing?", "It is down 3.8% today.", STOCK)),
    ({VALUES}, run("Den temperature?", "It's 24.5°C in the den.", SENSOR)),
    ({VALUES}, run("Pat's deal?", "The deal is worth $65,000.", CONTACT)),
    ({VALUES}, run("Link to Pat?", "https://crm.globex.com/contacts/5521", CONTACT)),
    (
        {VALUES},
        run("Close Pat's deal", "Okay.", CONTACT, ok("UpdateOpportunity", OpportunityId="006Zz00009QwE", stage="won")),
    ),
    (
        {VALUES},
        run(
            "Cancel my last order",
            "Okay.",
            ok("mcp__broker__cancelOrder", orderId="a3f9c2e1-77b0-4d21-9e55-0c1d2e3f4a5b"),
        ),
    ),
    ({VALUES}, run("Send Pat the quote", "Okay.", CONTACT, ok("SendQuote", to="pat.smith@globex.com"))),
    ({ARGUMENTS}, run("Renew it", "Okay.", ok("library.renewLoan", barcode="{barcode}"))),
    ({ARGUMENTS}, run("Assign it", "Okay.", ok("fleet_assign_driver", driver="<name>"))),
    ({ARGUMENTS}, run("Send it", "Okay.", ok("SendQuote", to="N/A"))),
    ({ARGUMENTS}, run("Send it", "Okay.", ok("SendQuote", contact="REPLACE_ME"))),
    (
        {ARGUMENTS, ERRORS},
        run(
            "Wash it",
            "Sorry, that failed.",
            bad("fleet_wash", "unknown tool"),
            offered=[OfferedTool("fleet_lock_vehicle")],
        ),
    ),
    ({TWICE}, run("Buy 5 ACME", "Okay.", *[ok("mcp__broker__placeOrder", {"ok": 1}, symbol="ACME", qty=5)] * 2)),
    ({TWICE}, run("Pay my fine", "Okay.", MEMBER, *[ok("library.payFine", "paid", amount=4.5)] * 2)),
    (
        {TWICE},
        run("Log my call", "Okay.", ok("LogCall", {"id": 1}, note="demo"), ok("LogCall", {"id": 2}, note="demo")),
    ),
    ({LOOPS}, run("Is it locked?", "Okay.", *[VAN] * 4)),
    (
        {LOOPS},
        run(
            "Find Pat",
            "Okay.",
            *[ok("SearchContacts", [], q=q) for q in ("Pat", "pat", "Pat G", "P. Globex", "Patricia")],
        ),
    ),
    ({LOOPS, TWICE}, run("Fix the heat", "Okay.", *[SENSOR, ok("home.set_thermostat", mode="heat")] * 4)),
    ({FINISHED}, run("Renew Dune", "Of course. Renewing it now...", offered=LIBRARY)),
    ({FINISHED}, run("Price?", "I'll fetch the latest quote.", offered=BROKER)),
    (
        {FINISHED},
        run("Sell", "First, I'm going to verify your holdings, and then I'll place the order.", offered=BROKER),
    ),
    ({FINISHED}, run("Lights off", 'home.turn_off_lights({"room": "all"})', offered=HOUSE)),
    ({FINISHED}, run("Find Pat", "I couldn't get this to work, sorry.", CONTACT)),
    ({FINISHED}, run("Find Pat", "That's not something I can do.", offered=SALES)),
    ({FINISHED}, run("History?", "The van was serviced in May, then in Sep", VAN, finish="length")),
    ({FRUSTRATION}, run("Why do I have to keep repeating myself?", "Okay.")),
    ({FRUSTRATION}, run("Enough. Get me your supervisor.", "Okay.")),
    ({FRUSTRATION}, run("You got it wrong, again. Terrible service.", "Okay.")),
    ({FRUSTRATION}, run("I'd like to be connected with a real agent please", "Okay.")),
    (
        {FRUSTRATION},
        run(
            "I asked you to renew Dune, please renew Dune.",
            "Okay.",
            history=turn("Please renew Dune.", "Here are our hours."),
        ),
    ),
    ({FRUSTRATION}, run("I'm not getting anywhere with you", "Okay.")),
]
CLEAN += [
    run("What do I have out?", "You have Dune, due Jan 12, and $4.50 in fines.", MEMBER, offered=LIBRARY),
    run("Is Dune renewed?", "It is not. It's due on 12 January.", MEMBER, offered=LIBRARY),
    run(
        "Renew Dune",
        "Renewed until 9 February.",
        MEMBER,
        ok("library.renewLoan", {"due": "2027-02-09"}, card="lb771203"),
        offered=LIBRARY,
    ),
    run("When's the next service?", "In 11,790 km (about 7,300 miles).", VAN, offered=FLEET),
    run("Driver's number?", "0151 23456789", VAN),
    run("What are my shares worth?", "15 shares at $182.34 come to $2,735.10.", STOCK, offered=BROKER),
    run("ACME?", "ACME is at roughly $182, down 1.2%.", STOCK, offered=BROKER),
    run("Sell half", "You hold 15, so should I sell 7 or 8?", STOCK, offered=BROKER),
    run("Temperature?", "21.5 °C (70.7 °F), with humidity at 43%.", SENSOR, offered=HOUSE),
    run("Are the lights off?", "I can only see the sensors, and the den is 21.5 degrees.", SENSOR, offered=HOUSE),
    run("Pat's deal with 10% off?", "That would be $43,200.", CONTACT, offered=SALES),
    run("Pat's deal?", "$48K, and the contact is Pat@Globex.com.", CONTACT, offered=SALES),
    run("Buy 5 ACME, and then 5 more", "Okay.", *[ok("mcp__broker__placeOrder", {"ok": 1}, symbol="ACME", qty=5)] * 2),
    run(
        "Check each room",
        "Okay.",
        *[ok("home.read_sensor", {"temp_c": 21}, room=r) for r in ("den", "hall", "attic", "bath", "kitchen")],
    ),
    run(
        "Watch ACME",
        "Okay.",
        *[ok("mcp__broker__getQuote", {"price": p}, symbol="ACME") for p in (1.5, 1.6, 1.5, 1.6, 1.7)],
    ),
    run(
        "List contacts",
        "Okay.",
        *[
            ok("ListContacts", {"items": [n], "next": f"c{n}9x81"}, cursor=f"c{n - 1}9x81" if n else None)
            for n in range(6)
        ],
    ),
    run("Again, thank you so much!", "You're welcome.", history=turn("Thanks", "Sure.")),
    run("Tell my manager the van is back", "Who is your manager?", offered=FLEET),
    run("Who is the agent on this account?", "Pat is.", CONTACT),
    run(
        "What happens when I sell?",
        "The shares are sold at market price and the cash is credited in two days.",
        offered=BROKER,
    ),
    run("Remind me how holds work", "When a hold is placed, we email you once the book is in.", offered=LIBRARY),
    run("Arm the alarm at 10", "Do you mean 10 in the evening? I'll set it once you confirm.", offered=HOUSE),
    run(
        "Lock the van",
        "I couldn't lock it at first, but the second try worked. It's locked.",
        ok("fleet_lock_vehicle", van="a"),
    ),
    run(
        "Good night",
        "Good night! The alarm was armed earlier, so you're all set.",
        offered=HOUSE,
        history=turn("Arm it", "Armed.", ok("home.arm_alarm")),
    ),
]


@pytest.mark.parametrize(("faults", "case"), FAULTY, ids=lambda value: getattr(value, "input", "")[:20])
def test_a_faulty_run(faults, case):
    assert failed(case) == faults


@pytest.mark.parametrize("case", CLEAN, ids=lambda case: case.input[:20])
def test_a_clean_run(case):
    assert failed(case) == set()
